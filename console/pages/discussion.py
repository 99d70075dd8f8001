class Discussion:
    version = viewers_version = ""

    def __init__(self, request, user, mask):
        pass
