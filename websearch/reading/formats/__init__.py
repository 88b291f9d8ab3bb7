"""One module for each entry of `registry.FORMATS`, named after it. Each defines two functions:

matches_content(content: FileContent) -> bool
extract_page(content: FileContent) -> Page       raises ReadFailed
"""
