from django.http import HttpResponse


def origins(http, **named):
    return HttpResponse(status=204)
