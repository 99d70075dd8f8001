class Exchange:
    version = ""

    def __init__(self, request, user, mask):
        pass
