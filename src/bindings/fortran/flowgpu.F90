! The Fortran interface, over the C one. Arrays are x(features, rows), of the flow's precision.
! A context is c(context, rows), or c(context, 1) for all rows.
! Each procedure takes an optional `status`, which is 0 on success; flowgpu_error() then gives the
! cause of a failure. Without `status`, a failure stops the program with that text.
module flowgpu
    use, intrinsic :: iso_c_binding
    implicit none
    private
    public :: flowgpu_flow, flowgpu_trainer, flowgpu_training, flowgpu_ranks, flowgpu_error

    integer(c_int), parameter, public :: flowgpu_float32 = 1, flowgpu_float64 = 2, flowgpu_mixed = 3
    integer(c_int), parameter :: argument_error = 1

    ! These mirror flowgpu.h.
    type, bind(c) :: flowgpu_options
        type(c_ptr) :: device = c_null_ptr
        integer(c_int) :: precision = 0, threads = 0, tf32 = 0
        integer(c_int64_t) :: seed = 0
    end type

    type, bind(c) :: flowgpu_call
        integer(c_int64_t) :: input_stride = 0, context_stride = 0, output_stride = 0
        integer(c_int64_t) :: context_rows = 0, seed = 0, first_row = 0
        type(c_ptr) :: stream = c_null_ptr, workspace = c_null_ptr
        integer(c_size_t) :: workspace_bytes = 0
    end type

    type, bind(c) :: flowgpu_ranks
        integer(c_int) :: rank = 0, size = 0
        type(c_funptr) :: all_reduce = c_null_funptr
        integer(c_intptr_t) :: handle = 0
    end type

    type, bind(c) :: flowgpu_training
        real(c_double) :: learning_rate = 0, weight_decay = 0, clip_norm = 0
        integer(c_int64_t) :: cosine_steps = 0, epochs = 0, batch_size = 0
        real(c_double) :: validation = 0
        type(flowgpu_ranks) :: ranks
    end type

    type :: flowgpu_flow
        type(c_ptr) :: handle = c_null_ptr  ! for calls to the C interface
        integer :: features = 0, context = 0, element_size = 0
    contains
        procedure :: load, from_json, save, free
        procedure, private :: log_prob_32, log_prob_64, forward_32, forward_64, inverse_32, &
            inverse_64
        procedure, private :: sample_32, sample_64, fit_32, fit_64
        generic :: log_prob => log_prob_32, log_prob_64
        generic :: forward => forward_32, forward_64
        generic :: inverse => inverse_32, inverse_64
        generic :: sample => sample_32, sample_64
        generic :: fit => fit_32, fit_64
    end type

    type :: flowgpu_trainer
        type(c_ptr) :: handle = c_null_ptr
        type(flowgpu_flow), private :: flow
    contains
        procedure :: create => create_trainer, free => free_trainer
        procedure, private :: step_32, step_64
        generic :: step => step_32, step_64
    end type

#include "c_functions.inc"

contains

    function flowgpu_error() result(text)
        character(:), allocatable :: text
        character(kind=c_char), pointer :: letters(:)
        integer :: length

        call c_f_pointer(c_last_error(), letters, [1024])
        length = findloc(letters, c_null_char, dim=1) - 1
        allocate (character(length) :: text)
        text = transfer(letters(:length), text)
    end function

    subroutine conclude(code, status)
        integer(c_int), intent(in) :: code
        integer, intent(out), optional :: status

        if (present(status)) then
            status = code
        else if (code /= 0) then
            error stop 'flowgpu: '//flowgpu_error()
        end if
    end subroutine

    ! Reports a failure unless `condition` holds.
    logical function holds(condition, text, status)
        logical, intent(in) :: condition
        character(*), intent(in) :: text
        integer, intent(out), optional :: status

        holds = condition
        if (.not. holds) call conclude(c_fail(argument_error, text//c_null_char), status)
    end function

    ! `path` is a model file, or a definition with or without Zuko's `weights`.
    subroutine load(flow, path, weights, device, precision, threads, seed, status)
        class(flowgpu_flow), intent(inout) :: flow
        character(*), intent(in) :: path
        character(*), intent(in), optional :: weights, device
        integer, intent(in), optional :: precision, threads, seed
        integer, intent(out), optional :: status
        character(:, c_char), allocatable, target :: weights_text, device_text
        type(c_ptr) :: weights_pointer

        weights_pointer = c_null_ptr
        if (present(weights)) then
            weights_text = trim(weights)//c_null_char
            weights_pointer = c_loc(weights_text)
        end if
        call flow%free()
        call adopt(flow, c_load(trim(path)//c_null_char, weights_pointer, &
                                options_of(device_text, device, precision, threads, seed), &
                                    flow%handle), status)
    end subroutine

    subroutine from_json(flow, definition, device, precision, threads, seed, status)
        class(flowgpu_flow), intent(inout) :: flow
        character(*), intent(in) :: definition
        character(*), intent(in), optional :: device
        integer, intent(in), optional :: precision, threads, seed
        integer, intent(out), optional :: status
        character(:, c_char), allocatable, target :: device_text

        call flow%free()
        call adopt(flow, c_from_json(definition//c_null_char, &
                                     options_of(device_text, device, precision, threads, seed), &
                                         flow%handle), status)
    end subroutine

    ! The result points into `device_text`.
    type(flowgpu_options) function options_of(device_text, device, precision, threads, &
        seed) result(options)
        character(:, c_char), allocatable, target, intent(out) :: device_text
        character(*), intent(in), optional :: device
        integer, intent(in), optional :: precision, threads, seed

        device_text = 'cpu'//c_null_char
        if (present(device)) device_text = trim(device)//c_null_char
        options = flowgpu_options(device=c_loc(device_text))
        if (present(precision)) options%precision = precision
        if (present(threads)) options%threads = threads
        if (present(seed)) options%seed = seed
    end function

    subroutine adopt(flow, code, status)
        class(flowgpu_flow), intent(inout) :: flow
        integer(c_int), intent(in) :: code
        integer, intent(out), optional :: status

        flow%features = c_features(flow%handle)
        flow%context = c_context(flow%handle)
        flow%element_size = c_element_size(flow%handle)
        call conclude(code, status)
    end subroutine

    subroutine save(flow, path, status)
        class(flowgpu_flow), intent(in) :: flow
        character(*), intent(in) :: path
        integer, intent(out), optional :: status

        call conclude(c_save(flow%handle, trim(path)//c_null_char), status)
    end subroutine

    subroutine free(flow)
        class(flowgpu_flow), intent(inout) :: flow

        call c_free(flow%handle)
        flow%handle = c_null_ptr
        call adopt(flow, 0)
    end subroutine

    subroutine create_trainer(trainer, flow, training, status)
        class(flowgpu_trainer), intent(inout) :: trainer
        type(flowgpu_flow), intent(in) :: flow
        type(flowgpu_training), intent(in), optional :: training
        integer, intent(out), optional :: status

        call trainer%free()
        trainer%flow = flow
        call conclude(c_trainer_create(flow%handle, training, trainer%handle), status)
    end subroutine

    subroutine free_trainer(trainer)
        class(flowgpu_trainer), intent(inout) :: trainer

        call c_trainer_free(trainer%handle)
        trainer%handle = c_null_ptr
    end subroutine

! The procedures on arrays, once for each precision.
#define WP c_float
#define FITS fits_32
#define LOG_PROB log_prob_32
#define FORWARD forward_32
#define INVERSE inverse_32
#define SAMPLE sample_32
#define FIT fit_32
#define STEP step_32
#include "procedures.inc"

#define WP c_double
#define FITS fits_64
#define LOG_PROB log_prob_64
#define FORWARD forward_64
#define INVERSE inverse_64
#define SAMPLE sample_64
#define FIT fit_64
#define STEP step_64
#include "procedures.inc"

end module
