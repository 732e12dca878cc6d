__global__ void audit(const float *in, int side) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= side)
    return;
  float sum = 0;
  for (int column = 0; column < side; ++column)
    sum += in[row * side + column];
  if (sum > 1e9f)
    printf("row %d is too large\n", row);
}

