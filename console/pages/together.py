from django.http import HttpResponse


def comment(http, **named):
    return HttpResponse(status=204)


def hand_over(http, **named):
    return HttpResponse(status=204)
