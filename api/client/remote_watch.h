// api/client/remote_watch.h: a resource Watch over a streamed HTTP reply.
#pragma once

#include <memory>

#include "api/net/http_client.h"
#include "api/resource/client.h"

namespace keelson::client {

// `stream` answers a watch request that was made with `options` and with `keelsonBatches=true`.
[[nodiscard]] std::unique_ptr<resource::Watch> make_watch(std::unique_ptr<net::ReplyStream> stream,
                                                          resource::WatchOptions options);

}  // namespace keelson::client
