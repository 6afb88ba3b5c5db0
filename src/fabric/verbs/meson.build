fabric_sources += files('datagram.c', 'process.c', 'service.c', 'station.c')
