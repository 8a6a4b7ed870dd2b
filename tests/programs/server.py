"""A WSGI application that does linear algebra for each request."""

import numpy

matrix = numpy.random.rand(200, 200)


def application(environ, start_response):
    for _ in range(10):
        numpy.linalg.inv(matrix)
    start_response("200 OK", [("Content-Length", "2")])
    return [b"ok"]
