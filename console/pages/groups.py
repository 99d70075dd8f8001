from django.http import HttpResponse


def members(http, **named):
    return HttpResponse(status=204)


def decide_all(http, **named):
    return HttpResponse(status=204)


def twin(http, **named):
    return HttpResponse(status=204)
