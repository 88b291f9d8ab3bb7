"""Storage, search and display of users' documents and of the Help pages."""
