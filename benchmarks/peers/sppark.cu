// sppark's crate is a library of headers, and declares no transform to Rust. This gives it one.

#include <cstdio>
#include <ff/baby_bear.hpp>
#include <ntt/ntt.cuh>

namespace {

constexpr unsigned STREAMS = 3;

// Each call of sppark's transforms one column, so several streams are needed to fill the card.
void queue(stream_t (&streams)[STREAMS], bb31_t* values, unsigned log_n, unsigned columns) {
  for (size_t column = 0; column < columns; column++)
    NTT::Base_dev_ptr(streams[column % STREAMS], values + (column << log_n), log_n,
                      NTT::InputOutputOrder::NR, NTT::Direction::forward, NTT::Type::standard);
}

// Errors of these calls stay pending, for the next cudaGetLastError.
void wait_for(cudaStream_t waiting, cudaStream_t awaited, cudaEvent_t event) {
  cudaEventRecord(event, awaited);
  cudaStreamWaitEvent(waiting, event);
}

}  // namespace

// Makes a graph that transforms the columns in place, from natural to bit-reversed order. It also
// runs the transform once, because sppark's first one builds its tables, which no graph can record.
extern "C" cudaError_t capture_ntt(cudaGraphExec_t* result, bb31_t* values, unsigned log_n,
                                   unsigned columns) try {
  const int device = select_gpu(0).id();
  stream_t streams[STREAMS] = {device, device, device};
  cudaDeviceSynchronize();  // sppark's streams do not wait for the default one
  queue(streams, values, log_n, columns);
  cudaDeviceSynchronize();

  cudaEvent_t event;
  cudaGraph_t graph;
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeRelaxed);
  for (unsigned i = 1; i < STREAMS; i++) wait_for(streams[i], streams[0], event);
  queue(streams, values, log_n, columns);
  for (unsigned i = 1; i < STREAMS; i++) wait_for(streams[0], streams[i], event);
  if (cudaStreamEndCapture(streams[0], &graph) == cudaSuccess) {
    cudaGraphInstantiate(result, graph);
    cudaGraphDestroy(graph);
  }
  cudaEventDestroy(event);
  return cudaGetLastError();
} catch (const std::exception& error) {
  std::fprintf(stderr, "sppark: %s\n", error.what());
  return cudaErrorUnknown;
}
