"""One module for each page. A module here is found by itself, and adds its routes with `@page` and `@action`."""
