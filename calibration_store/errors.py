"""What can go wrong with a document or a store. Each message names the cause and the fix."""


class StoreError(Exception):
    """Its message may be shown to a user: it never holds a password."""


class InvalidDocument(StoreError):
    """The document is damaged, or is not a calibration at all."""


class NewerFormat(StoreError):
    """The document or the store needs a later release."""


class UnusableStore(StoreError):
    """The location, the driver or the database is wrong, and trying again will not help."""


class StoreUnavailable(StoreError):
    """An outage: the same call may succeed later. A write happened wholly or not at all."""


class InvalidName(StoreError):
    """No calibration can have this name."""


class NoSuchVersion(StoreError):
    """The name has no version with this number for this model."""


class NoSuchJob(StoreError):
    """The job never existed, or was pruned."""


class JobEnded(StoreError):
    """The job was cancelled, declared dead or finished, so it can change nothing any more."""


class Conflict(StoreError):
    """A version was activated since the caller looked. Nothing was changed."""
