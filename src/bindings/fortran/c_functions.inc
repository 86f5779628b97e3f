! The functions of flowgpu.h. An optional argument that is absent is a null pointer.
interface
    type(c_ptr) function c_last_error() &
        bind(c, name='flowgpu_last_error')
        import
    end function
    integer(c_int) function c_fail(status, text) &
        bind(c, name='flowgpu_fail')
        import
        integer(c_int), value :: status
        character(kind=c_char), intent(in) :: text(*)
    end function
    integer(c_int) function c_load(path, weights, options, flow) &
        bind(c, name='flowgpu_load')
        import
        character(kind=c_char), intent(in) :: path(*)
        type(c_ptr), value :: weights
        type(flowgpu_options), intent(in) :: options
        type(c_ptr), intent(out) :: flow
    end function
    integer(c_int) function c_from_json(definition, options, flow) &
        bind(c, name='flowgpu_from_json')
        import
        character(kind=c_char), intent(in) :: definition(*)
        type(flowgpu_options), intent(in) :: options
        type(c_ptr), intent(out) :: flow
    end function
    integer(c_int) function c_save(flow, path) &
        bind(c, name='flowgpu_save')
        import
        type(c_ptr), value :: flow
        character(kind=c_char), intent(in) :: path(*)
    end function
    subroutine c_free(flow) &
        bind(c, name='flowgpu_free')
        import
        type(c_ptr), value :: flow
    end subroutine
    integer(c_int) function c_features(flow) &
        bind(c, name='flowgpu_features')
        import
        type(c_ptr), value :: flow
    end function
    integer(c_int) function c_context(flow) &
        bind(c, name='flowgpu_context')
        import
        type(c_ptr), value :: flow
    end function
    integer(c_int) function c_element_size(flow) &
        bind(c, name='flowgpu_element_size')
        import
        type(c_ptr), value :: flow
    end function
    integer(c_int) function c_score(flow, rows, x, context, log_prob, gradient, how) &
        bind(c, name='flowgpu_score')
        import
        type(c_ptr), value :: flow
        integer(c_int64_t), value :: rows
        type(*), intent(in), optional :: x(*), context(*)
        type(*), optional :: log_prob(*), gradient(*)
        type(flowgpu_call), intent(in) :: how
    end function
    integer(c_int) function c_log_prob(flow, rows, x, context, log_prob, how) &
        bind(c, name='flowgpu_log_prob')
        import
        type(c_ptr), value :: flow
        integer(c_int64_t), value :: rows
        type(*), intent(in), optional :: x(*), context(*)
        type(*), optional :: log_prob(*)
        type(flowgpu_call), intent(in) :: how
    end function
    integer(c_int) function c_forward(flow, rows, x, context, z, ladj, how) &
        bind(c, name='flowgpu_forward')
        import
        type(c_ptr), value :: flow
        integer(c_int64_t), value :: rows
        type(*), intent(in), optional :: x(*), context(*)
        type(*), optional :: z(*), ladj(*)
        type(flowgpu_call), intent(in) :: how
    end function
    integer(c_int) function c_inverse(flow, rows, z, context, x, ladj, how) &
        bind(c, name='flowgpu_inverse')
        import
        type(c_ptr), value :: flow
        integer(c_int64_t), value :: rows
        type(*), intent(in), optional :: z(*), context(*)
        type(*), optional :: x(*), ladj(*)
        type(flowgpu_call), intent(in) :: how
    end function
    integer(c_int) function c_sample(flow, rows, context, x, log_prob, how) &
        bind(c, name='flowgpu_sample')
        import
        type(c_ptr), value :: flow
        integer(c_int64_t), value :: rows
        type(*), intent(in), optional :: context(*)
        type(*), optional :: x(*), log_prob(*)
        type(flowgpu_call), intent(in) :: how
    end function
    integer(c_int) function c_fit(flow, rows, x, context, weights, training, how) &
        bind(c, name='flowgpu_fit')
        import
        type(c_ptr), value :: flow
        integer(c_int64_t), value :: rows
        type(*), intent(in), optional :: x(*), context(*), weights(*)
        type(flowgpu_training), intent(in), optional :: training
        type(flowgpu_call), intent(in) :: how
    end function
    integer(c_int) function c_trainer_create(flow, training, trainer) &
        bind(c, name='flowgpu_trainer_create')
        import
        type(c_ptr), value :: flow
        type(flowgpu_training), intent(in), optional :: training
        type(c_ptr), intent(out) :: trainer
    end function
    subroutine c_trainer_free(trainer) &
        bind(c, name='flowgpu_trainer_free')
        import
        type(c_ptr), value :: trainer
    end subroutine
    integer(c_int) function c_train_step(trainer, rows, x, context, weights, loss, how) &
        bind(c, name='flowgpu_train_step')
        import
        type(c_ptr), value :: trainer
        integer(c_int64_t), value :: rows
        type(*), intent(in), optional :: x(*), context(*), weights(*)
        real(c_double), intent(out), optional :: loss
        type(flowgpu_call), intent(in) :: how
    end function
end interface
