"""One module for each part of the API. A route checks its caller, reads its body, and calls the runtime or a site."""
