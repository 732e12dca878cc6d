#include <cstdio>

struct Cell {
  float mass;
  int age;
};

__global__ void seed(Cell *cells) {
  cells[threadIdx.x].mass = threadIdx.x + 0.5f;
  cells[threadIdx.x].age = 3;
}

int main() {
  Cell *cells, copy[32];
  cudaMalloc(&cells, sizeof copy);
  seed<<<1, 32>>>(cells);
  cudaMemcpy(copy, cells, sizeof copy, cudaMemcpyDeviceToHost);
  std::printf("%g %d\n", copy[5].mass, copy[5].age);
}
