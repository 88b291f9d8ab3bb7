"""HTTP infrastructure shared by pages and the API: middleware, authentication, errors and the server."""
