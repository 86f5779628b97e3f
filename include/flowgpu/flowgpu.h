/* The C interface. docs/linking.md has examples.
 *
 * Arrays hold one row after another, in the flow's precision. They need no alignment beyond that of
 * their numbers. For a flow on a GPU they may be device memory, in which case a call only queues
 * work, or host memory, in which case it copies and waits. A null output is skipped.
 * Any number of threads may evaluate one flow at once. No exception leaves these functions. */

#ifndef FLOWGPU_FLOWGPU_H
#define FLOWGPU_FLOWGPU_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size): this is C */
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

typedef enum flowgpu_status {
    FLOWGPU_OK = 0,
    FLOWGPU_ARGUMENT_ERROR = 1,
    FLOWGPU_DEFINITION_ERROR = 2,
    FLOWGPU_FILE_ERROR = 3,
    FLOWGPU_DEVICE_ERROR = 4,
    FLOWGPU_MEMORY_ERROR = 5,
    FLOWGPU_TRAINING_ERROR = 6,
    FLOWGPU_OTHER_ERROR = 7
} flowgpu_status;

/* The cause of this thread's latest failure. It is valid until the next one. */
const char* flowgpu_last_error(void);
/* For bindings with checks of their own: makes `text` the latest failure, and returns `status`. */
flowgpu_status flowgpu_fail(flowgpu_status status, const char* text);
const char* flowgpu_version(void);

typedef struct flowgpu_flow flowgpu_flow;

typedef enum flowgpu_precision {
    FLOWGPU_AS_SAVED = 0, /* float32 for a fresh flow */
    FLOWGPU_FLOAT32 = 1,
    FLOWGPU_FLOAT64 = 2,
    FLOWGPU_MIXED = 3 /* arrays of float64, and networks in float32 */
} flowgpu_precision;

/* In this struct and the others, zero is the default of every member, and so is a null struct. */
typedef struct flowgpu_options {
    const char* device; /* "cpu" (the default), "cuda", "cuda:N" or "auto" */
    int precision;      /* a flowgpu_precision */
    int threads;
    int tf32;
    uint64_t seed; /* of a fresh flow's weights */
} flowgpu_options;

/* `path` is a model file or a definition. `weights` is null, or Zuko's weights for the definition.
 */
flowgpu_status flowgpu_load(const char* path, const char* weights, const flowgpu_options* options,
                            flowgpu_flow** flow);
flowgpu_status flowgpu_from_json(const char* definition, const flowgpu_options* options,
                                 flowgpu_flow** flow);
flowgpu_status flowgpu_save(const flowgpu_flow* flow, const char* path);
void flowgpu_free(flowgpu_flow* flow);

/* These give 0 for a null flow. */
int flowgpu_features(const flowgpu_flow* flow);
int flowgpu_context(const flowgpu_flow* flow);
int flowgpu_element_size(const flowgpu_flow* flow); /* 4 or 8 */
int64_t flowgpu_parameter_count(const flowgpu_flow* flow);

flowgpu_status flowgpu_get_parameters(const flowgpu_flow* flow, void* parameters);
flowgpu_status flowgpu_set_parameters(flowgpu_flow* flow, const void* parameters);

/* What a call may be told besides its arrays. */
typedef struct flowgpu_call {
    /* Numbers from the start of one row to that of the next. A gradient has the stride of its
     * array. */
    int64_t input_stride, context_stride, output_stride;
    /* By default there is a context for each row. 1 serves all; draws take any divisor of the rows.
     */
    int64_t context_rows;
    /* Row r is row first_row + r of the seed's draws, or of its probes. */
    uint64_t seed;
    int64_t first_row;
    void* stream; /* a cudaStream_t */
    /* The device's memory to work in, instead of the library's own. One call uses it at a time. */
    void* workspace;
    size_t workspace_bytes;
} flowgpu_call;

/* Enough workspace for any of the next five functions. It also compiles them, so they start warm.
 */
flowgpu_status flowgpu_workspace_bytes(const flowgpu_flow* flow, size_t* bytes);

typedef enum flowgpu_method {
    FLOWGPU_METHOD_LOG_PROB = 1,
    FLOWGPU_METHOD_SCORE = 2,
    FLOWGPU_METHOD_FORWARD = 4,
    FLOWGPU_METHOD_INVERSE = 8,
    FLOWGPU_METHOD_SAMPLE = 16, /* with a null log_prob */
    FLOWGPU_METHOD_SAMPLE_AND_LOG_PROB = 32
} flowgpu_method;

/* The same for some methods alone, joined by |. On CUDA each takes seconds to compile, unless its
 * kernel is cached. `bytes` may be null. */
flowgpu_status flowgpu_prepare(const flowgpu_flow* flow, int methods, size_t* bytes);

flowgpu_status flowgpu_log_prob(const flowgpu_flow* flow, int64_t rows, const void* x,
                                const void* context, void* log_prob, const flowgpu_call* call);
/* The gradient of log_prob by x has the output stride. */
flowgpu_status flowgpu_score(const flowgpu_flow* flow, int64_t rows, const void* x,
                             const void* context, void* log_prob, void* gradient,
                             const flowgpu_call* call);
flowgpu_status flowgpu_forward(const flowgpu_flow* flow, int64_t rows, const void* x,
                               const void* context, void* z, void* ladj, const flowgpu_call* call);
flowgpu_status flowgpu_inverse(const flowgpu_flow* flow, int64_t rows, const void* z,
                               const void* context, void* x, void* ladj, const flowgpu_call* call);
flowgpu_status flowgpu_sample(const flowgpu_flow* flow, int64_t rows, const void* context, void* x,
                              void* log_prob, const flowgpu_call* call);

typedef enum flowgpu_task {
    FLOWGPU_LOG_PROB = 0,
    FLOWGPU_FORWARD = 1,
    FLOWGPU_INVERSE = 2,
    FLOWGPU_SAMPLE = 3
} flowgpu_task;

/* The gradients of sum(g_output . output + g_scalar scalar), where the scalar of each row is the
 * task's ladj or log_prob. Null cotangents are zeros. Draws have no input, and log_prob no output.
 */
flowgpu_status flowgpu_gradients(const flowgpu_flow* flow, flowgpu_task task, int64_t rows,
                                 const void* input, const void* context, const void* g_output,
                                 const void* g_scalar, void* g_input, void* g_context,
                                 void* g_parameters, const flowgpu_call* call);

/* Processes that train together. flowgpu/mpi.h makes one of an MPI communicator. */
typedef struct flowgpu_ranks {
    int rank, size;
    /* Sums host numbers over the ranks, in place. Returns 0 on success. */
    int (*all_reduce)(void* values, int64_t count, int element_size, intptr_t handle);
    intptr_t handle;
} flowgpu_ranks;

typedef struct flowgpu_training {
    double learning_rate; /* 2e-3 in flowgpu_fit, and 1e-3 for a trainer */
    double weight_decay;
    double clip_norm;     /* 5; negative for no limit */
    int64_t cosine_steps; /* the whole run in flowgpu_fit; negative for a constant rate */
    /* Only for flowgpu_fit: */
    int64_t epochs;     /* 100 */
    int64_t batch_size; /* 256, or fewer for a small table */
    double validation;  /* 0.1; negative for none */
    flowgpu_ranks ranks;
} flowgpu_training;

/* A whole run by maximum likelihood, as `flowgpu train` does it. `weights` may be null. */
flowgpu_status flowgpu_fit(flowgpu_flow* flow, int64_t rows, const void* x, const void* context,
                           const void* weights, const flowgpu_training* training,
                           const flowgpu_call* call);

/* Adam, for training a step at a time. With ranks, a step adds up their gradients. */
typedef struct flowgpu_trainer flowgpu_trainer;

flowgpu_status flowgpu_trainer_create(flowgpu_flow* flow, const flowgpu_training* training,
                                      flowgpu_trainer** trainer);
void flowgpu_trainer_free(flowgpu_trainer* trainer);
/* A step on -sum(w log_prob) / sum(w), over the rows of all ranks. If the loss or its gradient is
 * not finite, the step changes nothing. Asking for `loss` waits for the device. The first step of
 * a fresh flow fits its margins to that step's rows, which should be many and in random order. */
flowgpu_status flowgpu_train_step(flowgpu_trainer* trainer, int64_t rows, const void* x,
                                  const void* context, const void* weights, double* loss,
                                  const flowgpu_call* call);
/* A step on a gradient of your own. */
flowgpu_status flowgpu_apply_gradient(flowgpu_trainer* trainer, const void* g_parameters);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop
/* NOLINTEND(modernize-*, readability-identifier-naming, performance-enum-size) */

#endif
