// controllers/runtime/guarded_call.h: the border at which a controller's exceptions become errors.
#pragma once
#include <exception>

#include "store/result.h"

namespace keelson::controllers {

// `call` returns a Result.
template <typename Call>
[[nodiscard]] auto guarded_call(Call&& call) -> decltype(call()) {
  try {
    return std::forward<Call>(call)();
  } catch (const std::exception& error) {
    return fail(Code::internal, "the controller threw: {}", error.what());
  } catch (...) {
    return fail(Code::internal, "the controller threw something that is no std::exception");
  }
}

}  // namespace keelson::controllers
