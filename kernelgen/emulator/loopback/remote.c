/* FastRPC: domains, sessions and calls. A handle is the number of its effective domain. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "AEEStdErr.h"
#include "devices.h"
#include "remote.h"

static _Thread_local uint8_t payload[LINK_MAX_BYTES];

static int invoke(struct device *device, uint32_t scalars, remote_arg *arguments) {
    uint32_t n_in = scalars >> 16 & 0xFF, n = n_in + (scalars >> 8 & 0xFF);
    if (!device)
        return AEE_EUNABLETOLOAD;
    struct link_header header = {LINK_INVOKE, scalars, device->handle, n * (uint32_t)sizeof(uint32_t), 0};
    for (uint32_t i = 0; i < n; i++) {
        uint32_t bytes = (uint32_t)arguments[i].buf.nLen;
        if (bytes > sizeof payload - header.bytes)
            return AEE_EBADPARM;
        memcpy(payload + i * sizeof bytes, &bytes, sizeof bytes);
        if (i < n_in) {
            memcpy(payload + header.bytes, arguments[i].buf.pv, bytes);
            header.bytes += bytes;
        }
    }
    if (!device_call(device, &header, payload, -1))
        return AEE_EFAILED;
    for (size_t i = n_in, at = 0; i < n; at += arguments[i++].buf.nLen)
        memcpy(arguments[i].buf.pv, payload + at, arguments[i].buf.nLen);
    if (scalars & 0xF)
        device->handle = header.value;
    return (int)header.number;
}

int remote_handle64_open(const char *uri, remote_handle64 *handle) {
    const char *domain = strstr(uri, "&_domain=");
    uint32_t bytes = (uint32_t)strlen(uri) + 1;
    *handle = domain ? strtoul(strchr(domain, '=') + 1, NULL, 10) : CDSP_DOMAIN_ID;
    return invoke(device_of(*handle), 2 << 16 | 1, (remote_arg[]){{{&bytes, sizeof bytes}}, {{(void *)uri, bytes}}});
}

int remote_handle64_invoke(remote_handle64 handle, uint32_t scalars, remote_arg *arguments) {
    return invoke(device_of(handle), scalars, arguments);
}

int remote_handle64_close(remote_handle64 handle) {
    struct device *device = device_of(handle);
    int error = invoke(device, 1 << 24 | 1 << 4, NULL);
    if (device)
        device_end(device);
    return error;
}

int remote_handle64_control(remote_handle64 handle, uint32_t request, void *data, uint32_t bytes) {
    return (void)handle, (void)request, (void)data, (void)bytes, AEE_SUCCESS;
}

/* The architecture's two digits are read as hexadecimal. */
int remote_handle_control(uint32_t request, void *data, uint32_t bytes) {
    const char *arch = device_argument(ARGUMENT_ARCH);
    if (request != DSPRPC_GET_DSP_INFO || bytes != sizeof(struct remote_dsp_capability) || !arch)
        return AEE_EUNSUPPORTEDAPI;
    ((struct remote_dsp_capability *)data)->capability = (uint32_t)strtoul(arch, NULL, 16);
    return AEE_SUCCESS;
}

int remote_system_request(system_req_payload *request) {
    enum { N_CORES = 4 };
    if (request->id != FASTRPC_GET_DOMAINS)
        return AEE_EUNSUPPORTEDAPI;
    request->sys.num_domains = N_CORES;
    for (int i = 0; i < N_CORES && i < request->sys.max_domains; i++) {
        request->sys.domains[i] = (fastrpc_domain){FASTRPC_NSP, CDSP_DOMAIN_ID + i, 1, i, "cdsp"};
        request->sys.domains[i].name[4] = i ? (char)('0' + i) : 0;
    }
    return AEE_SUCCESS;
}

/* The domains are named cdsp, cdsp1 and so on. */
static uint32_t effective_domain(const char *name, uint32_t session) {
    return CDSP_DOMAIN_ID + (uint32_t)atoi(name + strcspn(name, "0123456789")) + session * DOMAINS_PER_SESSION;
}

int remote_session_control(uint32_t request, void *data, uint32_t bytes) {
    static atomic_uint sessions[DOMAINS_PER_SESSION];
    (void)bytes;
    if (request == FASTRPC_RESERVE_NEW_SESSION) {
        struct remote_rpc_reserve_new_session *r = data;
        r->session_id = ++sessions[effective_domain(r->domain_name, 0) % DOMAINS_PER_SESSION];
        r->effective_domain_id = effective_domain(r->domain_name, r->session_id);
    } else if (request == FASTRPC_GET_EFFECTIVE_DOMAIN_ID) {
        struct remote_rpc_effective_domain_id *r = data;
        r->effective_domain_id = effective_domain(r->domain_name, r->session_id);
    } else if (request == FASTRPC_GET_URI) {
        struct remote_rpc_get_uri *r = data;
        snprintf(r->uri, r->uri_len, "%s&_domain=%u", r->module_uri, effective_domain(r->domain_name, r->session_id));
    }
    return AEE_SUCCESS;
}

/* For the benchmark: the first device's counts since the last call, as JSON. */
FASTRPC_API const char *kernelgen_take_counts(void) {
    struct link_header header = {.kind = LINK_COUNTS};
    if (!device_call(device_of(CDSP_DOMAIN_ID), &header, payload, -1) || header.bytes == sizeof payload)
        return NULL;
    payload[header.bytes] = 0;
    return (const char *)payload;
}
