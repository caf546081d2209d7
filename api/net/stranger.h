// api/net/stranger.h: marks an exchange whose peer has shown no credentials.
//
// Such an exchange does not make its connection busy. So however many a stranger keeps opening, its
// connection is among the first to make room when the server is full.
#pragma once

#include <any>

#include "api/net/exchange.h"

namespace keelson::net {

struct Stranger {};

// Call it before the handler returns. It takes the exchange's context.
inline void mark_as_strangers(Exchange& exchange) { exchange.context() = Stranger{}; }

[[nodiscard]] inline bool is_strangers(Exchange& exchange) {
  return std::any_cast<Stranger>(&exchange.context()) != nullptr;
}

}  // namespace keelson::net
