class GroupView:
    version = ""

    def __init__(self, request, user, mask):
        pass
