"""Web search and page fetching, behind one gateway."""
