// api/resource/checks.h: what a program asks of its own kinds beyond their schemas.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "api/resource/object.h"
#include "store/result.h"

namespace keelson::resource {

// Each gets an object that has passed its schema and whose spec is new, and lists what is wrong
// with it. It runs on any thread, and must be pure.
using Checks = std::map<Type, std::function<std::vector<Cause>(const Json& object)>>;

}  // namespace keelson::resource
