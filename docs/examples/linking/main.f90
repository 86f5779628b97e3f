! Fit a conditional flow in double precision, draw from it, and evaluate the draws.
program main
    use, intrinsic :: iso_fortran_env, only: real32, real64
    use flowgpu
    implicit none
    integer, parameter :: rows = 2000
    type(flowgpu_flow) :: flow
    type(flowgpu_trainer) :: trainer
    real(real64) :: x(2, rows), z(2, rows), c(1, rows), drawn(rows), again(rows), loss
    real(real32) :: wrong_kind(2, 1)
    integer :: status

    call random_number(c)
    call random_number(x)
    x(2, :) = x(2, :) + 10*c(1, :)

    call flow%from_json('{"type": "NSF", "features": 2, "context": 1}', device='auto', &
        precision=flowgpu_float64)
    call flow%fit(x, c, training=flowgpu_training(epochs=10))
    call trainer%create(flow, flowgpu_training(learning_rate=1d-5))
    call trainer%step(x, c, loss=loss)
    call trainer%free()
    call flow%save('fortran.safetensors')
    call flow%load('fortran.safetensors')

    call flow%sample(x, drawn, c, seed=7)
    call flow%log_prob(x, again, c, score=z)
    if (loss > 1 .or. maxval(abs(drawn - again)) > 1d-8) error stop 'wrong densities'

    call flow%forward(x, z, context=c(:, 1:1))  ! one context for all rows
    call flow%inverse(z(:, 1:rows:2), x(:, 2:rows:2), context=c(:, 1:1))
    if (maxval(abs(x(:, 1:rows:2) - x(:, 2:rows:2))) > 1d-8) error stop 'wrong inverse'

    call flow%sample(wrong_kind, status=status)
    if (status == 0) error stop 'no error for the wrong kind'
    print '(a, f6.3, 2a)', 'loss ', loss, '; an expected error: ', flowgpu_error()
    call flow%free()
end program
