from django.urls import path

from activity import views

urlpatterns = [path("activity", views.show_own_activity, name="my_activity")]
