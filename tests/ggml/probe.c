/* Uses the backend as a program would. The first argument names a check, which prints what is wrong and fails. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "ggml-alloc.h"
#include "ggml-backend.h"
#include "ggml-cpu.h"

#define CHECK(holds, ...) ((holds) ? (void)0 : (printf(__VA_ARGS__), printf(" (line %d)\n", __LINE__), exit(1)))

typedef struct ggml_tensor tensor;
typedef struct ggml_context context;

static ggml_backend_t npu, cpu;
static uint64_t state;

static uint32_t draw(uint32_t n) {
    return (uint32_t)((state = state * 6364136223846793005u + 1442695040888963407u) >> 33) % n;
}
static context *new_context(void) { return ggml_init((struct ggml_init_params){1 << 22, NULL, true}); }

static void fill(tensor *t) {
    const int64_t n = ggml_nelements(t);
    float *values = malloc(n * sizeof *values), *importance = malloc(t->ne[0] * sizeof *importance);
    void *data = malloc(ggml_nbytes(t));
    for (int64_t i = 0; i < n; i++)
        values[i] = ((float)draw(2001) - 1000) / (t->type == GGML_TYPE_F32 ? 1000 : 8000), importance[i % t->ne[0]] = 1;
    ggml_quantize_chunk(t->type, values, data, 0, ggml_nrows(t), t->ne[0], importance);
    ggml_backend_tensor_set(t, data, 0, ggml_nbytes(t));
    free(values), free(importance), free(data);
}

static void *bytes_of(const tensor *t) {
    void *data = malloc(ggml_nbytes(t));
    ggml_backend_tensor_get(t, data, 0, ggml_nbytes(t));
    return data;
}

static double nmse(const tensor *got, const tensor *want) {
    float *a = bytes_of(got), *b = bytes_of(want);
    double error = 0, energy = 1e-30;
    for (int64_t i = 0; i < ggml_nelements(want); i++)
        error += (double)(a[i] - b[i]) * (a[i] - b[i]), energy += (double)b[i] * b[i];
    free(a), free(b);
    return error / energy;
}

static struct ggml_cgraph *graph_of(context *c, tensor *result) {
    struct ggml_cgraph *graph = ggml_new_graph(c);
    ggml_build_forward_expand(graph, result);
    return graph;
}

/* Weights in one buffer, and their product with x in another. */
struct product {
    context *contexts[2];
    ggml_backend_buffer_t buffers[2];
    tensor *w, *x, *out;
    struct ggml_cgraph *graph;
    ggml_backend_t backend;
};

static struct product sized_product(ggml_backend_t backend, enum ggml_type type, int k, int rows, int tokens,
                                    enum ggml_prec precision) {
    struct product p = {.contexts = {new_context(), new_context()}, .backend = backend};
    p.w = ggml_new_tensor_3d(p.contexts[0], type, k, rows, 2);
    p.x = ggml_new_tensor_3d(p.contexts[1], GGML_TYPE_F32, k, tokens, 2);
    p.graph = graph_of(p.contexts[1], p.out = ggml_mul_mat(p.contexts[1], p.w, p.x));
    p.out->op_params[0] = precision;
    for (int i = 0; i < 2; i++)
        p.buffers[i] = ggml_backend_alloc_ctx_tensors(p.contexts[i], backend);
    ggml_backend_buffer_set_usage(p.buffers[0], GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
    state = 1, fill(p.w), fill(p.x);
    return p;
}

static struct product make_product(ggml_backend_t backend, enum ggml_type type, int rows, enum ggml_prec precision) {
    return sized_product(backend, type, 512, rows, 1, precision);
}

static void multiply(struct product *p) {
    CHECK(ggml_backend_graph_compute(p->backend, p->graph) == GGML_STATUS_SUCCESS, "a product failed");
}

static void free_product(struct product *p) {
    for (int i = 0; i < 2; i++)
        ggml_backend_buffer_free(p->buffers[i]), ggml_free(p->contexts[i]);
}

/* Returns whether the backend takes the type. */
static bool check_weights(enum ggml_type type, int rows) {
    struct product ours = make_product(npu, type, rows, 0), theirs = make_product(cpu, type, rows, 0);
    const bool is_taken = ggml_backend_supports_op(npu, ours.out);
    for (int round = 0; is_taken && round < 2; round++) {
        multiply(&ours), multiply(&theirs);
        CHECK(nmse(ours.out, theirs.out) < 5e-4, "%s: the product is wrong", ggml_type_name(type));
        uint8_t *stored = bytes_of(ours.w), *given = bytes_of(theirs.w);
        CHECK(!memcmp(stored, given, ggml_nbytes(ours.w)), "%s: the weights changed", ggml_type_name(type));
        multiply(&ours);
        const size_t row = ours.w->nb[1];
        for (int i = 0; i < 2; i++) /* The last row replaces the second, in two parts that end within a block. */
            for (tensor **w = (tensor *[]){ours.w, theirs.w, NULL}; *w; w++)
                ggml_backend_tensor_set(*w, given + ggml_nbytes(*w) - row + 7 * i, row + 7 * i, i ? row - 7 : 7);
        free(stored), free(given);
    }
    free_product(&ours), free_product(&theirs);
    return is_taken;
}

static void weights(char **types) {
    for (; *types; types++) {
        enum ggml_type type = 0;
        while (!ggml_get_type_traits(type)->type_name || strcasecmp(ggml_type_name(type), *types))
            type++;
        CHECK(check_weights(type, 37) && check_weights(type, 64), "%s is not taken", *types);
    }
}

/* Prints the error of a large product in Q4_0, without and with GGML_PREC_F32. */
static void precision(void) {
    struct product exact = sized_product(cpu, GGML_TYPE_F32, 1536, 1024, 200, 0);
    for (int i = 0; i < 2; i++) {
        struct product p = sized_product(npu, GGML_TYPE_Q4_0, 1536, 1024, 200, i * GGML_PREC_F32);
        void *blocks = bytes_of(p.w);
        ggml_get_type_traits(GGML_TYPE_Q4_0)->to_float(blocks, exact.w->data, ggml_nelements(p.w));
        multiply(&p), multiply(&exact);
        printf("%g\n", nmse(p.out, exact.out));
        free(blocks), free_product(&p);
    }
    free_product(&exact);
}

static void failure(void) {
    context *c = new_context();
    tensor *table = ggml_new_tensor_2d(c, GGML_TYPE_F32, 64, 4), *index = ggml_new_tensor_1d(c, GGML_TYPE_I32, 1);
    struct ggml_cgraph *graph = graph_of(c, ggml_get_rows(c, table, index));
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(c, npu);
    fill(table);
    for (int32_t row = 5; row >= 0; row--) {
        ggml_backend_tensor_set(index, &row, 0, sizeof row);
        CHECK((ggml_backend_graph_compute(npu, graph) == GGML_STATUS_SUCCESS) == (row < 4), "row %d", row);
    }
    ggml_backend_buffer_free(buffer), ggml_free(c);
}

/* 48 MiB of weights. */
static void large(void) {
    context *contexts[2][2];
    ggml_backend_buffer_t buffers[2][2];
    tensor *results[2];
    for (int side = 0; side < 2; side++) {
        context *w = contexts[side][0] = new_context(), *c = contexts[side][1] = new_context();
        tensor *x = results[side] = ggml_new_tensor_2d(c, GGML_TYPE_F32, 1024, 1);
        for (int layer = 0; layer < 24; layer++)
            results[side] =
                ggml_rms_norm(c, ggml_mul_mat(c, ggml_new_tensor_2d(w, GGML_TYPE_F16, 1024, 1024), results[side]), 0);
        for (int i = 0; i < 2; i++)
            buffers[side][i] = ggml_backend_alloc_ctx_tensors(contexts[side][i], side ? cpu : npu);
        state = 1, fill(x);
        for (tensor *t = ggml_get_first_tensor(w); t; t = ggml_get_next_tensor(w, t))
            fill(t);
        CHECK(ggml_backend_graph_compute(side ? cpu : npu, graph_of(c, results[side])) == GGML_STATUS_SUCCESS,
              "failed");
    }
    CHECK(nmse(results[0], results[1]) < 1e-4, "the result is wrong");
    for (int i = 0; i < 4; i++)
        ggml_backend_buffer_free(buffers[i / 2][i % 2]), ggml_free(contexts[i / 2][i % 2]);
}

/* Random graphs. Every value is ROWS x COLUMNS, and any may be read again, changed in place, or be an output. */
enum { COLUMNS = 64, MAX_VALUES = 40 };

struct random_graph {
    context *leaves, *c;
    tensor *values[MAX_VALUES], *outputs[MAX_VALUES];
    int count, n_outputs, rows;
    struct ggml_cgraph *graph;
};

static tensor *earlier(struct random_graph *g) { return g->values[draw(3) ? g->count - 1 : (int)draw(g->count)]; }
static tensor *leaf(struct random_graph *g, enum ggml_type type, int rows) {
    return ggml_new_tensor_2d(g->leaves, type, COLUMNS, rows);
}

static tensor *random_op(struct random_graph *g) {
    context *c = g->c;
    tensor *a = earlier(g), *b = draw(2) ? g->values[draw(g->count)] : leaf(g, GGML_TYPE_F32, draw(2) ? 1 : g->rows);
    const bool in_place = a->op != GGML_OP_NONE && !draw(4), swaps = ggml_are_same_shape(a, b) && draw(2);
    const size_t half = COLUMNS / 2 * sizeof(float);
    switch (draw(16)) {
    case 12: {
        tensor *h = ggml_mul(c, ggml_rms_norm(c, a, 1e-2f), leaf(g, GGML_TYPE_F32, 1)), *all[3];
        const enum ggml_type type = draw(2) ? GGML_TYPE_F16 : GGML_TYPE_Q8_0;
        h = draw(3) ? h : a;
        for (int i = 0; i < 3; i++)
            all[i] = ggml_mul_mat(c, leaf(g, draw(8) ? type : GGML_TYPE_F32, COLUMNS), h);
        return draw(2) ? ggml_swiglu_split(c, all[0], all[1])
                       : ggml_sub(c, ggml_sub(c, ggml_tanh(c, all[0]), all[2]), all[1]);
    }
    case 13: {
        tensor *w = leaf(g, GGML_TYPE_F16, COLUMNS);
        tensor *sum = ggml_add(c, ggml_mul_mat(c, w, a), leaf(g, GGML_TYPE_F32, 1));
        return draw(2) ? ggml_gelu(c, sum) : ggml_add(c, sum, earlier(g));
    }
    case 14: {
        tensor *scaled = ggml_mul(c, ggml_norm(c, a, 1e-2f), leaf(g, GGML_TYPE_F32, 1));
        return ggml_add(c, scaled, leaf(g, GGML_TYPE_F32, 1));
    }
    case 15: {
        tensor *sum = ggml_add(c, ggml_add(c, a, b), a);
        return ggml_add(c, sum, earlier(g));
    }
    case 0:
    case 1:
        return in_place ? ggml_add_inplace(c, a, b) : ggml_add(c, swaps ? b : a, swaps ? a : b);
    case 2:
    case 3:
        return in_place ? ggml_mul_inplace(c, a, b) : ggml_mul(c, swaps ? b : a, swaps ? a : b);
    case 4:
    case 5:
        return (in_place ? ggml_rms_norm_inplace : ggml_rms_norm)(c, a, 1e-2f);
    case 6:
        return (in_place ? ggml_sigmoid_inplace : ggml_sigmoid)(c, a);
    case 7:
    case 8: {
        tensor *w = leaf(g, (enum ggml_type[]){GGML_TYPE_F32, GGML_TYPE_F16, GGML_TYPE_Q8_0}[draw(3)], COLUMNS);
        tensor *product = ggml_mul_mat(c, w, a);
        return draw(4) ? product
                       : ggml_add(c, product,
                                  ggml_cast(c, ggml_view_2d(c, w, COLUMNS, 1, w->nb[1], w->nb[1]), GGML_TYPE_F32));
    }
    case 9:
        return ggml_concat(c, ggml_view_2d(c, a, COLUMNS / 2, g->rows, a->nb[1], half),
                           ggml_view_2d(c, earlier(g), COLUMNS / 2, g->rows, a->nb[1], 0), 0);
    case 10:
        return ggml_reshape_2d(c, ggml_cont(c, ggml_transpose(c, a)), COLUMNS, g->rows);
    default: /* It has no kernel, so the graph is split. */
        return ggml_silu_back(c, a, earlier(g));
    }
}

static struct random_graph make_graph(uint64_t seed) {
    struct random_graph g = {.leaves = new_context(), .c = new_context()};
    state = seed, g.rows = (int[]){1, 5, 33, 130, 260, 260}[draw(6)], g.graph = ggml_new_graph(g.c);
    g.values[g.count++] = leaf(&g, GGML_TYPE_F32, g.rows);
    for (int length = 3 + (int)draw(14); g.count < length; g.count++)
        ggml_build_forward_expand(g.graph, g.values[g.count] = random_op(&g));
    for (int i = 1; i < g.count; i++) {
        if (i == g.count - 1 || !draw(8)) {
            ggml_set_output(g.outputs[g.n_outputs++] = g.values[i]);
            ggml_set_output(g.values[i]->view_src ? g.values[i]->view_src : g.values[i]);
        }
    }
    return g;
}

static bool writes_in_place_across_a_split(const struct random_graph *g) {
    bool in_place = false, is_split = false;
    for (int i = 1; i < g->count; i++)
        in_place |= g->values[i]->view_src && g->values[i]->op != GGML_OP_RESHAPE,
            is_split |= g->values[i]->op == GGML_OP_SILU_BACK;
    return in_place && is_split;
}

/* ggml's scheduler keeps a copy of a tensor for each backend, which a later write in place does not reach. */
static void fuzz(int first, int count) {
    for (int seed = first; seed < first + count; seed++) {
        struct random_graph g[2] = {make_graph(seed), make_graph(seed)};
        ggml_backend_buffer_t buffers[2];
        ggml_backend_sched_t schedulers[2];
        const bool is_sound = !writes_in_place_across_a_split(g);
        for (int side = 0; side < 2; side++) {
            ggml_backend_t backends[] = {npu, cpu};
            buffers[side] = ggml_backend_alloc_ctx_tensors(g[side].leaves, backends[side]);
            ggml_backend_buffer_set_usage(buffers[side], GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
            state = seed;
            for (tensor *t = ggml_get_first_tensor(g[side].leaves); t; t = ggml_get_next_tensor(g[side].leaves, t))
                fill(t);
            schedulers[side] = ggml_backend_sched_new(backends + side, NULL, 2 - side, 512, false, false);
            for (int again = 0; is_sound && again < 2; again++)
                CHECK(ggml_backend_sched_graph_compute(schedulers[side], g[side].graph) == GGML_STATUS_SUCCESS,
                      "seed %d failed", seed);
        }
        for (int i = 0; is_sound && i < g[0].n_outputs; i++)
            CHECK(nmse(g[0].outputs[i], g[1].outputs[i]) < 2e-3, "seed %d: output %d is wrong", seed, i);
        for (int side = 0; side < 2; side++) {
            ggml_backend_sched_free(schedulers[side]), ggml_backend_buffer_free(buffers[side]);
            ggml_free(g[side].leaves), ggml_free(g[side].c);
        }
    }
}

/* A program may look at the sources of each node that it asks for, as llama-imatrix does. */
static bool add_up_sources(tensor *node, bool is_asking, void *sum) {
    float *x = !is_asking ? bytes_of(node->src[1]) : NULL;
    for (int64_t i = 0; x && i < ggml_nelements(node->src[1]); i++)
        *(double *)sum += x[i] * x[i];
    free(x);
    return !is_asking || node->op == GGML_OP_MUL_MAT;
}

static void callback(void) {
    double sums[2] = {0};
    for (int side = 0; side < 2; side++) {
        ggml_backend_t backends[] = {npu, cpu};
        struct random_graph g = {.leaves = new_context(), .c = new_context()};
        tensor *x = leaf(&g, GGML_TYPE_F32, 300), *w = leaf(&g, GGML_TYPE_F16, COLUMNS);
        ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(g.leaves, backends[side]);
        state = 1, fill(x), fill(w);
        ggml_backend_sched_t scheduler = ggml_backend_sched_new(backends + side, NULL, 2 - side, 256, false, false);
        ggml_backend_sched_set_eval_callback(scheduler, add_up_sources, &sums[side]);
        tensor *out = ggml_neg(g.c, ggml_mul_mat(g.c, w, ggml_sqr(g.c, ggml_scale(g.c, x, 3))));
        CHECK(ggml_backend_sched_graph_compute(scheduler, graph_of(g.c, out)) == GGML_STATUS_SUCCESS, "failed");
        ggml_backend_sched_free(scheduler), ggml_backend_buffer_free(buffer), ggml_free(g.leaves), ggml_free(g.c);
    }
    CHECK(fabs(sums[0] / sums[1] - 1) < 1e-5, "the callback saw %g, not %g", sums[0], sums[1]);
}

int main(int count, char **arguments) {
    ggml_backend_load_all();
    cpu = ggml_backend_init_by_name("CPU", NULL), npu = ggml_backend_init_by_name("NPU0", NULL);
    ggml_backend_cpu_set_n_threads(cpu, 1);
    const char *check = count > 1 ? arguments[1] : "";
    if (!strcmp(check, "devices"))
        printf("%s\n", npu ? ggml_backend_dev_description(ggml_backend_get_device(npu)) : "only the CPU");
    else if (!strcmp(check, "weights"))
        weights(arguments + 2);
    else if (!strcmp(check, "callback"))
        callback();
    else if (!strcmp(check, "fuzz"))
        fuzz(atoi(arguments[2]), atoi(arguments[3]));
    else
        (!strcmp(check, "precision") ? precision : !strcmp(check, "failure") ? failure : large)();
    ggml_backend_free(npu), ggml_backend_free(cpu), ggml_quantize_free();
    return 0;
}
