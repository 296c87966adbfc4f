"""The classes that users call. Each checks its arguments and hands a `Call` to the driver."""
