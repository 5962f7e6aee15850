cmake_minimum_required(VERSION 3.16)
project(orders C)
find_package(dialogbroker REQUIRED)

add_executable(orders orders.c)
target_link_libraries(orders dialogbroker::dialogbroker)

add_executable(orders-static orders.c)
target_link_libraries(orders-static dialogbroker::static)
