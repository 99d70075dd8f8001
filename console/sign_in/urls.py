"""There is no sign-up, e-mail or account linking."""

from django.urls import path

from console.sign_in import local, oidc

urlpatterns = [
    path("sign-in/", local.sign_in, name="sign-in"),
    path("sign-in/second-step/", local.second_step, name="second-step"),
    path("sign-in/oidc/", oidc.start, name="oidc"),
    path("sign-in/oidc/callback/", oidc.callback, name="oidc-callback"),
    path("sign-out/", local.sign_out, name="sign-out"),
]
