server_sources = files(
  'auth/auth.c',
  'auth/secret_file.c',
  'auth/token_file.c',
  'base/address.c',
  'base/log.c',
  'base/quantity.c',
  'describe/catalog.c',
  'describe/openapi.c',
  'describe/prometheus.c',
  'describe/reference.c',
  'devices.c',
  'http/attachments.c',
  'http/body.c',
  'http/conditions.c',
  'http/connections.c',
  'http/download.c',
  'http/exchange.c',
  'http/fields.c',
  'http/form.c',
  'http/http.c',
  'http/interrupt.c',
  'http/origins.c',
  'http/raw.c',
  'http/reply.c',
  'http/results.c',
  'http/routes.c',
  'http/tls.c',
  'http/upload.c',
  'options.c',
  'self_test.c',
  'service/busy_poll.c',
  'service/lifetime.c',
  'service/metrics.c',
  'service/report.c',
  'service/service.c',
  'wire/charge.c',
  'wire/foreign.c',
  'wire/json_read.c',
  'wire/json_scan.c',
  'wire/json_write.c',
  'wire/parts.c',
  'wire/query.c',
  'wire/utf8.c',
  'zmq/chains.c',
  'zmq/curve.c',
  'zmq/frames.c',
  'zmq/inbox.c',
  'zmq/message.c',
  'zmq/order.c',
  'zmq/peers.c',
  'zmq/relay.c',
  'zmq/router.c',
  'zmq/waiters.c',
  'zmq/workers.c',
)

# The hand-written part of the OpenAPI document, as one C string.
openapi_base = import('fs').read('describe/openapi_base.json')
openapi_base = openapi_base.replace('\\', '\\\\').replace('"', '\\"').replace('\n', '')
configure_file(output: 'openapi_base.h', configuration: {'OPENAPI_BASE': '"' + openapi_base + '"'})

server_sources += custom_target(
  'status_page',
  input: ['status/page.html', 'status/page.css', 'status/page.js'],
  output: 'status_page.c',
  command: [find_program('python3'), files('status/embed.py'), '@OUTPUT@', '@INPUT@'],
)

server_needs = [
  engine_dep,
  dependency('libmicrohttpd', include_type: 'system'),
  dependency('gnutls', include_type: 'system'),
]
server_dep = declare_dependency(
  link_with: static_library('server', server_sources, dependencies: server_needs),
  dependencies: server_needs,
)
