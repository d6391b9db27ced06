"""Pictures, from plain arrays. Importing `render` loads matplotlib, which is slow."""
