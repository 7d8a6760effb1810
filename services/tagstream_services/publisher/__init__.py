"""The publisher stores each post's latest result, and pushes results and answers to the sites' webhooks."""
