"""The `kforge` command. All printing happens here."""
