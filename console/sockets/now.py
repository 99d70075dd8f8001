from console.sockets.pages import PageSocket


class NowSocket(PageSocket):
    pass
