// controllers/service/dns_answer.h: the reply to one DNS message. It does no I/O.
#pragma once
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "controllers/service/zone.h"

namespace keelson::service {

enum class Transport { udp, tcp };

// A question with every option fits many times over.
inline constexpr size_t max_query_bytes = 4096;

// Takes any bytes. Empty if they deserve no reply. `turn` chooses which record comes first.
[[nodiscard]] std::optional<std::string> answer_query(const Zone& zone, std::string_view message,
                                                      Transport transport, size_t turn = 0);

}  // namespace keelson::service
