"""The integer sums over a ledger, and the arrays that hold them. Adding a post and removing it again is exact."""
