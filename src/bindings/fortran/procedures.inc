! Whether the arrays have the flow's precision and shapes. It sets the context's rows in `how`.
logical function FITS(flow, how, x, context, like_x, per_row, status)
    class(flowgpu_flow), intent(in) :: flow
    type(flowgpu_call), intent(inout) :: how
    real(WP), intent(in) :: x(:, :)
    real(WP), intent(in), optional :: context(:, :), like_x(:, :), per_row(:)
    integer, intent(out), optional :: status

    FITS = holds(c_associated(flow%handle), 'the flow is not loaded', status)
    if (FITS) FITS = holds(storage_size(x) == 8*flow%element_size, &
        'the arrays have another precision than the flow', status)
    if (FITS) FITS = holds(size(x, 1) == flow%features, &
        'the first extent of x is not the number of features', status)
    if (FITS .and. present(like_x)) FITS = holds(all(shape(like_x) == shape(x)), &
        'the input and the output differ in shape', status)
    if (FITS .and. present(per_row)) FITS = holds(size(per_row) == size(x, 2), &
        'a vector needs one number for each row', status)
    if (FITS .and. present(context)) then
        FITS = holds(size(context, 1) == flow%context .and. (size(context, 2) > 0 .or. size(x, 2) == 0), &
                     'the context has the wrong first extent, or no rows', status)
        how%context_rows = size(context, 2)
    end if
end function

! With `score`, also the gradient of log_prob by x.
subroutine LOG_PROB(flow, x, log_prob, context, score, status)
    class(flowgpu_flow), intent(in) :: flow
    real(WP), intent(in), contiguous :: x(:, :)
    real(WP), intent(out), contiguous :: log_prob(:)
    real(WP), intent(in), contiguous, optional :: context(:, :)
    real(WP), intent(out), contiguous, optional :: score(:, :)
    integer, intent(out), optional :: status
    type(flowgpu_call) :: how

    if (.not. FITS(flow, how, x, context, score, log_prob, status)) return
    if (present(score)) then
        call conclude(c_score(flow%handle, size(x, 2, c_int64_t), x, context, log_prob, score, &
            how), status)
    else
        call conclude(c_log_prob(flow%handle, size(x, 2, c_int64_t), x, context, log_prob, how), &
            status)
    end if
end subroutine

subroutine FORWARD(flow, x, z, ladj, context, status)
    class(flowgpu_flow), intent(in) :: flow
    real(WP), intent(in), contiguous :: x(:, :)
    real(WP), intent(out), contiguous :: z(:, :)
    real(WP), intent(out), contiguous, optional :: ladj(:)
    real(WP), intent(in), contiguous, optional :: context(:, :)
    integer, intent(out), optional :: status
    type(flowgpu_call) :: how

    if (.not. FITS(flow, how, x, context, z, ladj, status)) return
    call conclude(c_forward(flow%handle, size(x, 2, c_int64_t), x, context, z, ladj, how), status)
end subroutine

subroutine INVERSE(flow, z, x, ladj, context, status)
    class(flowgpu_flow), intent(in) :: flow
    real(WP), intent(in), contiguous :: z(:, :)
    real(WP), intent(out), contiguous :: x(:, :)
    real(WP), intent(out), contiguous, optional :: ladj(:)
    real(WP), intent(in), contiguous, optional :: context(:, :)
    integer, intent(out), optional :: status
    type(flowgpu_call) :: how

    if (.not. FITS(flow, how, z, context, x, ladj, status)) return
    call conclude(c_inverse(flow%handle, size(z, 2, c_int64_t), z, context, x, ladj, how), status)
end subroutine

! Fills x with rows `first_row` and up, counted from 0, of the seed's draws.
subroutine SAMPLE(flow, x, log_prob, context, seed, first_row, status)
    class(flowgpu_flow), intent(in) :: flow
    real(WP), intent(out), contiguous :: x(:, :)
    real(WP), intent(out), contiguous, optional :: log_prob(:)
    real(WP), intent(in), contiguous, optional :: context(:, :)
    integer, intent(in), optional :: seed
    integer(c_int64_t), intent(in), optional :: first_row
    integer, intent(out), optional :: status
    type(flowgpu_call) :: how

    if (.not. FITS(flow, how, x, context, per_row=log_prob, status=status)) return
    if (present(seed)) how%seed = seed
    if (present(first_row)) how%first_row = first_row
    call conclude(c_sample(flow%handle, size(x, 2, c_int64_t), context, x, log_prob, how), status)
end subroutine

subroutine FIT(flow, x, context, weights, training, seed, status)
    class(flowgpu_flow), intent(inout) :: flow
    real(WP), intent(in), contiguous :: x(:, :)
    real(WP), intent(in), contiguous, optional :: context(:, :), weights(:)
    type(flowgpu_training), intent(in), optional :: training
    integer, intent(in), optional :: seed
    integer, intent(out), optional :: status
    type(flowgpu_call) :: how

    if (.not. FITS(flow, how, x, context, per_row=weights, status=status)) return
    if (present(seed)) how%seed = seed
    call conclude(c_fit(flow%handle, size(x, 2, c_int64_t), x, context, weights, training, how), &
        status)
end subroutine

subroutine STEP(trainer, x, context, weights, loss, status)
    class(flowgpu_trainer), intent(inout) :: trainer
    real(WP), intent(in), contiguous :: x(:, :)
    real(WP), intent(in), contiguous, optional :: context(:, :), weights(:)
    real(c_double), intent(out), optional :: loss
    integer, intent(out), optional :: status
    type(flowgpu_call) :: how

    if (.not. FITS(trainer%flow, how, x, context, per_row=weights, status=status)) return
    call conclude(c_train_step(trainer%handle, size(x, 2, c_int64_t), x, context, weights, loss, &
        how), status)
end subroutine

#undef WP
#undef FITS
#undef LOG_PROB
#undef FORWARD
#undef INVERSE
#undef SAMPLE
#undef FIT
#undef STEP
