/* The server's state in Prometheus's text format. */
#pragma once

#include "server/service/service.h"

#define TYPE_PROMETHEUS "text/plain; version=0.0.4; charset=utf-8"

/* Appends every metric. Any thread may call. */
bool prometheus_write(struct text *text, struct service *service, struct error *err);
