from erstwhile.app.review import OwnerReview


class JsonReview:
    """The owner's review, with each result as the JSON that `--json` prints."""

    def __init__(self, session):
        self._review = OwnerReview(session)

    def __getattr__(self, name):
        def call(*args, **kwargs):
            result = getattr(self._review, name)(*args, **kwargs)
            return [item.as_reply() for item in result] if isinstance(result, list) else result.as_reply()

        return call
