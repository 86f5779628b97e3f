/* Train a flow a step at a time, draw from it, and evaluate the draws. */

#include <flowgpu/flowgpu.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { rows = 256 };

static void check(flowgpu_status status) {
    if (status == FLOWGPU_OK) return;
    fprintf(stderr, "flowgpu: %s\n", flowgpu_last_error());
    exit(1);
}

int main(void) {
    flowgpu_flow* flow = NULL;
    const flowgpu_options options = {.device = "auto"};
    check(flowgpu_from_json("{\"type\": \"NSF\", \"features\": 2}", &options, &flow));

    float x[rows][2];
    for (int i = 0; i < rows; ++i) {
        x[i][0] = 1 + 0.5F * sinf((float)i);
        x[i][1] = cosf(0.37F * (float)i);
    }
    flowgpu_trainer* trainer = NULL;
    double loss = 0;
    check(flowgpu_trainer_create(flow, NULL, &trainer));
    for (int step = 0; step < 100; ++step)
        check(flowgpu_train_step(trainer, rows, x, NULL, NULL, &loss, NULL));
    flowgpu_trainer_free(trainer);

    float drawn[rows];
    float again[rows];
    float score[rows][2];
    const flowgpu_call seeded = {.seed = 7};
    check(flowgpu_sample(flow, rows, NULL, x, drawn, &seeded));
    check(flowgpu_score(flow, rows, x, NULL, again, score, NULL));
    flowgpu_free(flow);

    printf("loss %g; the first draw is (%g, %g), with the log density %g\n", loss, x[0][0], x[0][1],
           drawn[0]);
    return loss < 1 && fabsf(drawn[0] - again[0]) < 1e-3F ? 0 : 1;
}
