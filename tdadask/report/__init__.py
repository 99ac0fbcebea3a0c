"""The base class of results, and the rendering of their content as HTML."""
