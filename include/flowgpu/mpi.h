/* MPI for the C interface. It is all in this header, so the library itself is tied to no MPI. */

#ifndef FLOWGPU_MPI_H
#define FLOWGPU_MPI_H

#include <mpi.h>

#include "flowgpu/flowgpu.h"

/* NOLINTBEGIN(modernize-*): this is C */
static inline int flowgpu_mpi_all_reduce(void* values, int64_t count, int element_size,
                                         intptr_t handle) {
    return MPI_Allreduce(MPI_IN_PLACE, values, (int)count,
                         element_size == 4 ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM,
                         MPI_Comm_f2c((MPI_Fint)handle));
}

/* The communicator must outlive the training. */
static inline flowgpu_ranks flowgpu_mpi_ranks(MPI_Comm communicator) {
    flowgpu_ranks ranks = {0, 1, flowgpu_mpi_all_reduce, MPI_Comm_c2f(communicator)};
    MPI_Comm_rank(communicator, &ranks.rank);
    MPI_Comm_size(communicator, &ranks.size);
    return ranks;
}
/* NOLINTEND(modernize-*) */

#endif
