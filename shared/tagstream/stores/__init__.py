"""Where a site's state is kept: `base.Store`, on SQLite or on Redis."""
