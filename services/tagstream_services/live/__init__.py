"""What is going on at each site: counted where results are made, and kept in the store for any process to show."""
