"""Ways to run Tagstream. Nothing here is part of the installed package."""
