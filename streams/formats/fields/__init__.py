"""From a record's named fields to an event, by the presets and the caller's choices."""
