"""The read seems to take all the time; the product seems to take none."""

import mxnet

matrix = mxnet.nd.ones((1500, 1500))
mxnet.nd.waitall()
for _ in range(8):
    product = mxnet.nd.dot(matrix, matrix)  # queues
    values = product.asnumpy()  # waits
