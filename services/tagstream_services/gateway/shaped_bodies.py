"""Reading a small request body into the Pydantic model that describes it. Posts are checked by the library."""

from typing import TypeVar

from fastapi import Request
from pydantic import BaseModel, ValidationError

from tagstream_services.gateway.protocol import invalid_field, read_object
from tagstream_services.gateway.unknown_fields import UnknownFields

Shape = TypeVar("Shape", bound=BaseModel)


async def read_shape(request: Request, shape: type[Shape]) -> Shape:
    UnknownFields(request, shape.model_fields).check(body := await read_object(request))
    try:
        return shape.model_validate(body)
    except ValidationError as error:
        raise invalid_field(error.errors()) from None
