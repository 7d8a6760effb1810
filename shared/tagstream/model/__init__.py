"""A site's model, in arrays and compiled kernels. Nothing here touches a store, a broker or a clock."""
