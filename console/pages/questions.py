from django.http import HttpResponse


def ask(http, **named):
    return HttpResponse(status=204)
