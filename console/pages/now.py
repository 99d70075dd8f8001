from django.http import HttpResponse


def now(http, **named):
    return HttpResponse(status=204)


def stop(http, **named):
    return HttpResponse(status=204)


def end(http, **named):
    return HttpResponse(status=204)
