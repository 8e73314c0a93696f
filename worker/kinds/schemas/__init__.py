"""What a resource's OpenAPI schema says: a first declaration for it, and what is wrong with one."""
