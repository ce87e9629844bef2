"""The HTTP API. Handlers only check the caller and pass the call on."""
