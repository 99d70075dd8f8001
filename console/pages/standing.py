from django.http import HttpResponse


def listing(http, **named):
    return HttpResponse(status=204)


def grant(http, **named):
    return HttpResponse(status=204)


def revoke(http, **named):
    return HttpResponse(status=204)
