"""What people say about a request, short of deciding it, and who is looking at it."""

from django.db import models
from django.utils import timezone

from approvals.models.people import User
from approvals.models.requests import Request


class Question(models.Model):
    """A reviewer's answer to a request that is neither yes nor no. The model reads it."""

    request = models.OneToOneField(Request, models.PROTECT, related_name="question")
    reviewer = models.ForeignKey(User, models.PROTECT, related_name="+")
    text = models.TextField()
    asked_at = models.DateTimeField(default=timezone.now)
    # The agent's own words, never to be trusted.
    reply = models.TextField(blank=True)
    replied_at = models.DateTimeField(null=True)


class Comment(models.Model):
    """From one reviewer to the others. No agent is ever given it."""

    request = models.ForeignKey(Request, models.PROTECT, related_name="comments")
    author = models.ForeignKey(User, models.PROTECT, related_name="+")
    text = models.TextField(blank=True)
    # With one, it hands the request over.
    colleague = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]


class Viewer(models.Model):
    """An open page of a request. It is a hint for colleagues, and not on the record."""

    socket = models.TextField(primary_key=True)
    request = models.ForeignKey(Request, models.CASCADE, related_name="viewers")
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    seen_at = models.DateTimeField(default=timezone.now)
