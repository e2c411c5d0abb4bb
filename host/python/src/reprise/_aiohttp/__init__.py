"""One aiohttp request and its attempts, as the driver sees them."""
